"""What runs in the template and in workers."""
