"""A robot's links as triangle meshes."""

from functools import lru_cache
from xml.etree import ElementTree

import mujoco

from asobi.envs.goalie.body import Body, quaternion_to_matrix
from asobi.envs.goalie.state import ARMS, HEAD, LEGS, TRUNK
from asobi.envs.goalie.urdf import mujoco_spec, read_visuals
from asobi.envs.rendering.perspective import Mesh, joined, unit_mesh
from asobi.envs.rendering.style import Colour

PART_COLOURS: dict[int, Colour] = {
    ARMS: (255, 200, 40),
    TRUNK: (20, 125, 205),
    HEAD: (225, 232, 242),
    LEGS: (110, 175, 235),
}


def link_meshes(model: mujoco.MjModel) -> dict[str, Mesh]:
    """The shapes of each link that has any, as one mesh in the link's frame."""
    meshes = {}
    for link in map(model.body, range(1, model.nbody)):
        shapes = range(link.geomadr[0], link.geomadr[0] + link.geomnum[0])
        if shapes:
            meshes[link.name] = joined([_shape_mesh(model, shape) for shape in shapes])
    return meshes


def _shape_mesh(model: mujoco.MjModel, shape: int) -> Mesh:
    kinds = mujoco.mjtGeom
    kind = model.geom_type[shape]
    size = model.geom_size[shape]
    if kind == kinds.mjGEOM_MESH:
        mesh = model.mesh(model.geom_dataid[shape])
        vertices = model.mesh_vert[mesh.vertadr[0] :][: mesh.vertnum[0]]
        triangles = model.mesh_face[mesh.faceadr[0] :][: mesh.facenum[0]].astype(int)
    elif kind == kinds.mjGEOM_BOX:
        vertices, triangles, _ = unit_mesh("box")
        vertices = vertices * size
    elif kind == kinds.mjGEOM_SPHERE:
        vertices, triangles, _ = unit_mesh("sphere")
        vertices = vertices * size[0]
    else:
        vertices, triangles, _ = unit_mesh("cylinder")
        vertices = vertices * size[[0, 0, 1]]
    return Mesh(vertices @ quaternion_to_matrix(model.geom_quat[shape]).T + model.geom_pos[shape], triangles)


def posed_meshes(body: Body) -> list[Mesh]:
    """How each link looks in the body's present pose, in the colour of its part."""
    meshes = []
    for link, (vertices, triangles, _) in _visual_meshes(body).items():
        pose = body.link_pose(link)
        meshes.append(Mesh(vertices @ pose[:3, :3].T + pose[:3, 3], triangles, PART_COLOURS[body.parts[link]]))
    return meshes


@lru_cache(maxsize=4)
def _visual_meshes(body: Body) -> dict[str, Mesh]:
    """The URDF's visual shapes. A link whose visual meshes cannot be read is shown by its collision shapes."""
    robot = ElementTree.fromstring(body.urdf)
    visuals = read_visuals(body.rig.urdf)
    for link in robot.findall("link"):
        if link.get("name") in visuals:
            link[:] = link.findall("inertial")
            for visual in visuals[link.attrib["name"]]:
                ElementTree.SubElement(link, "collision").extend(visual.findall("origin") + visual.findall("geometry"))
    try:
        spec = mujoco_spec(ElementTree.tostring(robot, "unicode"))
        spec.compiler.discardvisual = False
        for shape in spec.geoms:
            shape.contype = shape.conaffinity = 0  # so that MuJoCo computes no convex hull
        for mesh in spec.meshes:
            mesh.inertia = mujoco.mjtMeshInertia.mjMESH_INERTIA_SHELL  # which needs no volume
        return link_meshes(spec.compile())
    except ValueError:  # such as for an STL file in text form
        return link_meshes(body.model)
