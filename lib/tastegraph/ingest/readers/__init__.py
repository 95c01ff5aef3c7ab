"""One module for each file format. Each returns unparsed fields under the input's column names."""
