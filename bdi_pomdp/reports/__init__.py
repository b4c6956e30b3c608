"""What every report shares: style, charts, pages and the replay."""
