"""What any part may use: errors, files, progress bars, threads, devices and compilation."""
