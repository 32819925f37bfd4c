"""Transform coding for photographs. Each plane is cut into DCT blocks, whose shapes are the labels.

`partition` chooses the shapes and `shapes` codes them. `blocks` quantises and codes a plane, from
the `contexts` of each coefficient. `restore` filters the result, and `method` ties them together.
"""
