"""Which way is up in a scan whose file does not say."""
