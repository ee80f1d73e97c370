"""OBJ and glTF meshes, through trimesh. Their points are the vertices.

trimesh opens no file itself: it would drop a texture that it cannot read without a word.
"""

from jsenet.io.mesh.reader import Reader

__all__ = ["Reader"]
