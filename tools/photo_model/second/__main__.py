from tools.photo_model.second.stages import main

main()
