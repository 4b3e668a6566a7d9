//! Tables, annotation, comparison and export of profiles, for rgrind.
