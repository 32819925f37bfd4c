import sys, torch, numpy as np, cv2
from pathlib import Path
from PIL import Image
from transformers import AutoModel
out=Path('/tmp/deepcache'); out.mkdir(exist_ok=True)
names={'s':'facebook/dinov2-small','r':'facebook/dinov2-with-registers-small'}
part,lo,hi=sys.argv[1],int(sys.argv[2]),int(sys.argv[3])
ms={k:AutoModel.from_pretrained(v) for k,v in names.items()}
for p in sorted(Path('/work/shared/data/bsds500',part).glob('*.jpg'))[lo:hi]:
  im=np.asarray(Image.open(p).convert('RGB')).astype(np.float32)
  for spec in sys.argv[4:]:
    f=out/f'{p.stem}_{spec}.npz'
    if f.exists(): continue
    m=ms[spec[0]]; flip=spec[-1]=='m'; n=int(spec[1:].rstrip('m'))
    h,w=np.rint(np.array(im.shape[:2])*(n/im[...,0].size)**.5).astype(int)
    x=cv2.resize(im,(w*14,h*14),interpolation=cv2.INTER_AREA if w*14<im.shape[1] else cv2.INTER_CUBIC)
    x=(x/255-[.485,.456,.406])/[.229,.224,.225]
    if flip: x=x[:,::-1]
    got={}
    a=m.encoder.layer[-1].attention
    hooks=[getattr(a,k+'_proj').register_forward_hook(lambda _,i,o,k=k:got.__setitem__(k,o)) for k in 'kv']
    with torch.inference_mode():
      o=m(torch.tensor(x.transpose(2,0,1).copy(),dtype=torch.float32)[None],output_hidden_states=True)
      for l in 12,: got[f'l{l}']=m.layernorm(o.hidden_states[l])
    for k in hooks:k.remove()
    np.savez(f,cls=o.pooler_output.numpy(),**{k:v[0,-h*w:].numpy().reshape(h,w,-1)[:,::-1 if flip else 1].astype(np.float16) for k,v in got.items()})
