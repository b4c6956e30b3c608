"""Phoenix: a fire boss and bulldozers fight forest fires."""
