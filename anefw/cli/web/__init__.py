"""What `anefw serve` makes of Datasette. It is an extra, so nothing else imports this."""
