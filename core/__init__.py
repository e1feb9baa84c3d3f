"""What every part shares. Nothing here calls GL."""
