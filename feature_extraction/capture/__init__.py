"""Where frames come from: capture files, standard input and interfaces."""
