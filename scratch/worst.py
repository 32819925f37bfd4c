import sys; sys.path.insert(0,'scratch')
from look import *
import plain_structure as ps
L=[]
for k,im,t in ps.scenes(D,0):
    r=ps.segmented(im,t); f=ps.found(r.regions,t)
    if k!='phantom':L.append((f,k,r))
L.sort(key=lambda x:x[0]); sheet([tile(f'{k[:6]} {f:.2f}',r) for f,k,r in L[:24]],'/tmp/plain_a.png')
