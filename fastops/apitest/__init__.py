"""Runs calls written in PaddleAPITest's notation, and checks them against NumPy."""
