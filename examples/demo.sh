# What `make demo` runs. It writes into demo/.
set -e
photos=sample_images/test frames=sample_images/colloids

show() {
    echo "\$ pcacodec $*"
    pcacodec "$@"
}

echo "1. The textbook experiment: 8 masks learned from one photo code another. The first run compiles, so be patient."
show train $photos/camera.png --coder classic --masks 8 -o demo/camera.pcam --quiet
show masks demo/camera.pcam --bpp 0.36 -o demo/masks.png
for bpp in 0.36 0.55; do
    show encode $photos/astronaut.png --grey -m demo/camera.pcam --bpp $bpp -o demo/$bpp.pca
    pcacodec decode demo/$bpp.pca -o demo/$bpp.png --quiet
done

echo
echo "2. The built-in model against AVIF, on photos that it never saw, at the same size. More dB is less error."
show compare $photos --bpp 0.5 --against avif --summary --report demo/photos.html --quiet

echo
echo "3. Training on 24 frames from a microscope, to code 8 later ones with the same error."
echo "   The gain is greatest near this quality, where the sensor's noise is left out. frames.html has the whole curve."
show train $frames/early -o demo/trained.pcam --quiet
show compare $frames/later --psnr 42 -m built-in -m demo/trained.pcam --summary --report demo/frames.html --quiet

echo
echo "In demo/, look at masks.png, 0.36.png, 0.55.png, photos.html and frames.html. Then try docs/tutorial.md."
