"""All that knows BIDS: finding inputs, reading tables, naming and writing outputs."""
