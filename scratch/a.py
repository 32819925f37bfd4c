import segpipe,numpy as np,cProfile,pstats,time,glob
for s in (1,900),(2,900),(2500,5),(3,2),(8,8),(1,40000): print(s,np.bincount(segpipe.segment(np.full((*s,3),90,'u1'),'semantic',channel_axis=-1).labels.ravel()))
P=sorted(glob.glob('/work/shared/data/bsds500/train/*.jpg'))[:6]; segpipe.segment(P[0],'semantic')
pr=cProfile.Profile(time.process_time); pr.enable()
for p in P[1:]: segpipe.segment(p,'semantic')
pr.disable(); pstats.Stats(pr).sort_stats('cumtime').print_stats('deep/',32)
