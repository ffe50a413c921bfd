"""Trained networks: abc MLPs, ResNet and ViT, and their ensembles at equal budgets."""
