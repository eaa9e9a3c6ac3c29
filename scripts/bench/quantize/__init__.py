"""Models that Ingot quantizes while it compiles them."""
