"""Has the world changed since a table was learned?"""
