"""`task` is the plugin. Its steps are `features`, `solving` and `cleaning`."""
