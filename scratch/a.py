import numpy as np, segpipe
from segpipe_plugins.deep.dinov2 import Dinov2
for s in (48,64,3),(1,1,1),(2,3000,1),(5,5,3):
  for ax in 'own','fixed': print(s,Dinov2(axes=ax,patches=100).compute(np.random.rand(*s).astype('f')*255).shape)
for m in 'google/vit-base-patch16-224','microsoft/resnet-50','./no/such/x','/tmp':
  try: print(Dinov2(model=m,patches=20).compute(np.zeros((30,40,3),'f')).shape)
  except segpipe.SegpipeError as e: print(e)
try: Dinov2(device='cuda').compute(np.zeros((30,40,3),'f'))
except segpipe.SegpipeError as e: print(e)
