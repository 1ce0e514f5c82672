---
# Every control-plane pod moves to the next image, and nothing else in its manifest changes.
scenario:
  name: upgrade_images
