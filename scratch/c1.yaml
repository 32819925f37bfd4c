extends: classes
task: {segment: {working_size: 38600, classes: 9}}
features: {dinov2: {snap: true, bandwidth: 35}}
data_term: {shaded: {features: dinov2, light: false, blur: false}}
