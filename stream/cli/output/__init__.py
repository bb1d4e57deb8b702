"""What commands print. These import much, so a command loads them only when it runs."""
