"""A file as the network needs it: in metres, with z up, and with heights above the floor."""
