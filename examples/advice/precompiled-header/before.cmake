# Each translation unit parses the standard headers again.
