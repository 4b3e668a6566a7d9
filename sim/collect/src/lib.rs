//! Feeds the event stream to rgrind's models and builds profiles.
