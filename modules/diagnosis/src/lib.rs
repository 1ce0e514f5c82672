//! Evidence about this host in, ranked findings out.
