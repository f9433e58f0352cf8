//! Local reconstruction of the CMS calorimeters and strip tracker.
