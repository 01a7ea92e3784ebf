"""What the best effort does to decoded planes: a trained filter restores them, and a fitted one retouches them."""
