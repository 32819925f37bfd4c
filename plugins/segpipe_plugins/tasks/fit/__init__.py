"""`task` is the plugin. Its steps are `features`, `solving`, `cleaning` and `result`."""
