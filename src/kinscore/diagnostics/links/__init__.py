"""What a graph whose links are predicted looks like, beside chance and beside a model's simulations."""
