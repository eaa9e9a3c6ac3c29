"""One script for each program: `python DRIVER.py INPUTS RESULTS.npz`.

A driver uses its package as that package's README does, and knows nothing of Ingot.
"""
