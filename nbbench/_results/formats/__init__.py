"""The file formats that results are saved in and loaded from."""
