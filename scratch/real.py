from lab import *
import segpipe
from segpipe.report.scores import score as sc
from segpipe_plugins.deep.dinov2 import Dinov2
now={}
Dinov2._vectors=lambda self,im: unit(net(now,now.get('spec','s800')))*100
def paths(part='train'): return sorted(Path('/work/shared/data/bsds500',part).glob('*.jpg'))
def prep(p,**o): now['id']=p.stem; return segpipe.prepare(p,'semantic',**o)
