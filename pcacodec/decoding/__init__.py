"""From a .pca file to its samples. Nothing here searches, trains or plots."""
