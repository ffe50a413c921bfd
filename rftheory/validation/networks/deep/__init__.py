"""Deep networks at equal parameter budgets: ResNet18, ViT, or a user's own."""
