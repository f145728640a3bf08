"""The same three dots, of two classes, on a.png of 40×30, as each tool would save them."""

import io
import json

import cv2
import numpy as np
import openpyxl
from scipy.io import savemat

DOTS = [[3, 4], [35, 20], [10, 25]]
CLASSES = ['cell', 'cell', 'dust']
SIZE = WIDTH, HEIGHT = 40, 30
ROWS = [(x, y, name) for (x, y), name in zip(DOTS, CLASSES)]


def put(folder, name, content):
    """Save text, bytes, an image or JSON."""
    if isinstance(content, np.ndarray):
        content = cv2.imencode('.' + name.rpartition('.')[2], content)[1].tobytes()
    elif not isinstance(content, str | bytes):
        content = json.dumps(content)
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def picture():
    return np.random.default_rng(0).integers(0, 120, (HEIGHT, WIDTH), np.uint8)


def dot_image():
    image = np.zeros((HEIGHT, WIDTH), np.uint8)
    image[tuple(np.transpose(DOTS)[::-1])] = 255
    return image


def mat(compress=False, **variables):
    file = io.BytesIO()
    savemat(file, variables, do_compression=compress)
    return file.getvalue()


def workbook(rows):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    book.save(file)
    return file.getvalue()


def cells(*items):
    array = np.empty((1, len(items)), object)
    array[0] = items
    return array


def lines(header, form):
    return header + ''.join(form.format(x=x, y=y, c=c) + '\n' for x, y, c in ROWS)


def labelme(shapes, image='a.png'):
    return {
        'shapes': [
            {'label': c, 'points': points, 'shape_type': kind} for c, kind, points in shapes
        ],
        'imagePath': image,
        'imageWidth': WIDTH,
        'imageHeight': HEIGHT,
    }


def coco(annotation):
    return {
        'images': [{'id': 7, 'file_name': 'train/a.png', 'width': WIDTH, 'height': HEIGHT}],
        'categories': [{'id': 1, 'name': 'cell'}, {'id': 2, 'name': 'dust'}],
        'annotations': [
            {'image_id': 7, 'category_id': 1 + (c == 'dust'), **annotation(x, y)}
            for x, y, c in ROWS
        ],
    }


def cell_counter(slices=(1, 1, 1)):
    types = ''.join(
        f'<Marker_Type><Type>{1 + (c == "dust")}</Type><Name>{c}</Name><Marker><MarkerX>{x}'
        f'</MarkerX><MarkerY>{y}</MarkerY><MarkerZ>{z}</MarkerZ></Marker></Marker_Type>\n'
        for (x, y, c), z in zip(ROWS, slices)
    )
    return (
        '<?xml version="1.0" encoding="UTF-8"?>\n<CellCounter_Marker_File><Image_Properties>'
        '<Image_Filename>a.tif</Image_Filename></Image_Properties>\n'
        f'<Marker_Data>{types}</Marker_Data></CellCounter_Marker_File>'
    )


_VIA = [
    {'shape_attributes': {'name': 'point', 'cx': x, 'cy': y}, 'region_attributes': {'kind': c}}
    for x, y, c in ROWS
] + [{'shape_attributes': {'name': 'rect', 'x': 1, 'y': 1, 'width': 9, 'height': 9}}]
_STUDIO = [
    {'x': (x + 0.5) / 0.4, 'y': (y + 0.5) / 0.3, 'width': 0.2, 'keypointlabels': [c]}
    for x, y, c in ROWS
]
_UPLOAD = {'image': '/data/upload/3/0a1b2c3d-a.png'}
_CVAT = lines('', '<points label="{c}" points="{x}.5,{y}.5"/>')
_YOLO = ''.join(
    f'{int(c == "dust")} {(x + 0.5) / WIDTH} {(y + 0.5) / HEIGHT} 0.1 0.1\n' for x, y, c in ROWS
)

WITH_CLASSES = {
    'native': ('a.csv', lines('x,y,label\n', '{x},{y},{c}')),
    'one table': ('all.csv', lines('image,class,x,y\n', 'C:\\scans\\A.PNG,{c},{x},{y}')),
    'cell counter': ('CellCounter_a.xml', cell_counter()),
    'cvat': (
        'annotations.xml',
        f'<annotations><image name="a.png" width="40" height="30">{_CVAT}'
        '<box label="cell" xtl="1" ytl="1" xbr="9" ybr="9"/></image></annotations>',
    ),
    'labelme': ('a.json', labelme([(c, 'point', [[x + 0.5, y + 0.5]]) for x, y, c in ROWS])),
    'labelme boxes': (
        'a.json',
        labelme([(c, 'rectangle', [[x - 1, y - 1], [x + 2, y + 2]]) for x, y, c in ROWS]),
    ),
    'via 1': ('via.json', {'a.png12': {'filename': 'a.png', 'regions': dict(enumerate(_VIA))}}),
    'via 2': ('via.json', {'a.png12': {'filename': 'a.png', 'regions': _VIA}}),
    'via 2 project': (
        'project.json',
        {'_via_settings': {}, '_via_img_metadata': {'1': {'filename': 'a.png', 'regions': _VIA}}},
    ),
    'via csv': (
        'via.csv',
        lines(
            'filename,region_shape_attributes,region_attributes\n',
            'a.png,"{{""name"":""point"",""cx"":{x},""cy"":{y}}}","{{""kind"":""{c}""}}"',
        ),
    ),
    'label studio': (
        'project-3.json',
        [{'data': _UPLOAD, 'annotations': [{'result': [{'value': v} for v in _STUDIO]}]}],
    ),
    'label studio min': ('project-3.json', [{**_UPLOAD, 'annotation_id': 1, 'kp': _STUDIO}]),
    'coco keypoints': (
        'annotations/train.json',
        coco(lambda x, y: {'keypoints': [x, y, 2, 0, 0, 0], 'bbox': [0, 0, 5, 5]}),
    ),
    'pascal voc': (
        'Annotations/a.xml',
        '<annotation><filename>a.png</filename><size><width>40</width><height>30</height></size>'
        + ''.join(
            f'<object><name>{c}</name><bndbox><xmin>{x - 1}</xmin><ymin>{y}</ymin><xmax>{x + 3}'
            f'</xmax><ymax>{y + 2}</ymax></bndbox><part><name>hand</name></part></object>'
            for x, y, c in ROWS
        )
        + '</annotation>',
    ),
    'makesense points': ('labels_my-project.csv', lines('', '{c},{x},{y},a.png,40,30')),
    'makesense boxes': (
        'labels_my-project.csv',
        'label_name,bbox_x,bbox_y,bbox_width,bbox_height,image_name,image_width,image_height\n'
        + ''.join(f'{c},{x - 2},{y - 1},5,3,a.png,40,30\n' for x, y, c in ROWS),
    ),
    'edges': (
        '_annotations.csv',
        'filename,width,height,class,xmin,ymin,xmax,ymax\n'
        + ''.join(f'a.png,40,30,{c},{x - 2},{y - 1},{x + 3},{y + 2}\n' for x, y, c in ROWS),
    ),
    'coco boxes': ('_annotations.coco.json', coco(lambda x, y: {'bbox': [x - 1, y - 2, 3, 5]})),
}
SAMPLES = WITH_CLASSES | {
    'imagej': ('Results.csv', lines(' ,Label,Area,X,Y,Slice\n', '1,a.png:0004-0003,0,{x},{y},1')),
    'imagej tabs': ('a.xls', lines(' \tX\tY\n', '1\t{x}.000\t{y}.000')),
    'imagej bounds': ('a.csv', lines(' ,X,Y,BX,BY,Width,Height\n', '1,{x},{y},0,0,9,9')),
    'centres and sizes': ('a.csv', lines('x_center,y_center,w,h\n', '{x},{y},9,9')),
    'points and image size': ('all.csv', lines('image,x,y,width,height\n', 'a.png,{x},{y},40,30')),
    'utf-16': ('a.txt', lines('x\ty\n', '{x}\t{y}').encode('utf-16')),
    'workbook': ('a.xlsx', workbook([['x', 'y'], *DOTS])),
    'ucf': ('a_ann.mat', mat(annPoints=np.add(DOTS, 1.0))),
    'makesense resaved': ('all.csv', lines('', '"{c}; big";{x}.0;{y}.0;a.png;40.0;30.0;\r')),
    'napari': ('a_points.csv', lines('index,axis-0,axis-1\n', '0,{y},{x}')),
    'napari slice': ('a.csv', lines('index,axis-0,axis-1,axis-2\n', '0,31.0,{y},{x}')),
    'yolo': ('labels/a.txt', _YOLO),
    'shanghaitech': (
        'ground-truth/GT_a.mat',
        mat(image_info=cells({'location': np.add(DOTS, 1.0), 'number': 3})),
    ),
    'dot image': ('a_dots.png', dot_image()),
    'parallel dot image': ('dots/a.png', dot_image()),
    'jpeg dot image': ('dots/a.jpg', dot_image()),
}
