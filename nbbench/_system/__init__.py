"""What both processes read from outside: files, the installation, and libraries' settings."""
