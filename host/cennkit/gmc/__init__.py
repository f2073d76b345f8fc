"""The gm-C chip as the host sees it: description, programs, compiler, link and driver."""
