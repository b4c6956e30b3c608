"""The full Tileworld of Pollack and Ringuette, with its IRMA agent."""
