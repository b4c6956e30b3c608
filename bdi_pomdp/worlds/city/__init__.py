"""Deliveries, taxi rides and ambulance runs in a city, after Choi et al. (2007)."""
