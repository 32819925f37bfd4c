name: segpipe
display_name: segpipe
contributions:
  commands:
    - id: segpipe.widget
      title: Segment
      python_name: segpipe_napari.widget:SegmentWidget
  widgets:
    - command: segpipe.widget
      display_name: Segment
