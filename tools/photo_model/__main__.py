from tools.photo_model.schedule import main

main()
