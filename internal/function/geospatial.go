package function

import (
	"tidemark/internal/function/geo"
	"tidemark/internal/value"
)

var geoFamily = family{
	title: "Geospatial",
	preface: "A shape is a GeoJSON record or WKT text, longitude first. One that is unreadable or invalid, such as a polygon " +
		"that crosses itself, gives NULL. The three predicates treat longitude and latitude as plane coordinates, so split " +
		"a shape that crosses the 180th meridian.",
	functions: []*Function{
		{Name: "CreatePoint", Parameters: "(latitude, longitude)", MinArgs: 2, MaxArgs: 2, Returns: value.KindRecord,
			Help: "A GeoJSON Point. Latitude comes first here, and second in the result.", scalar: bindCreatePoint},
		{Name: "CreateLineString", Parameters: "(p1, p2, ...)", MinArgs: 2, MaxArgs: Variadic, Returns: value.KindRecord,
			Help: "A GeoJSON LineString through the points.", scalar: fromPoints(shapeMaker.lineString)},
		{Name: "CreatePolygon", Parameters: "(p1, p2, ..., p1)", MinArgs: 3, MaxArgs: Variadic, Returns: value.KindRecord,
			Help: "A GeoJSON Polygon with one ring, in either direction; NULL unless the last point is the first.", scalar: fromPoints(shapeMaker.polygon)},
		{Name: "ST_DISTANCE", Parameters: "(a, b)", MinArgs: 2, MaxArgs: 2, Returns: value.KindFloat,
			Help: "Metres between two points on the WGS 84 ellipsoid. It is 0 if either is a polygon, and NULL for other shapes.", scalar: onShapes(distance)},
		{Name: "ST_WITHIN", Parameters: "(a, polygon)", MinArgs: 2, MaxArgs: 2, Returns: value.KindBigint,
			Help: "1 if a lies inside, otherwise 0. A point on the edge gives 0.", scalar: predicate(geo.Within)},
		{Name: "ST_INTERSECTS", Parameters: "(a, b)", MinArgs: 2, MaxArgs: 2, Returns: value.KindBigint,
			Help: "1 if the shapes meet or touch, otherwise 0.", scalar: predicate(geo.Intersects)},
		{Name: "ST_OVERLAPS", Parameters: "(a, b)", MinArgs: 2, MaxArgs: 2, Returns: value.KindBigint,
			Help: "1 if the shapes overlap; 0 if they are apart, only touch, or one is inside the other.", scalar: predicate(geo.Overlaps)},
	},
}

// ShapeIndex narrows a reference join on a geospatial predicate to the shapes that may satisfy it.
type ShapeIndex = geo.Index

// NewShapeIndex indexes shapes by their bounding boxes.
func NewShapeIndex(shapes []value.Value) *ShapeIndex { return geo.NewIndex(shapes) }

// shapeMaker builds GeoJSON records.
type shapeMaker struct{ *value.Arena }

func (m shapeMaker) position(longitude, latitude float64) value.Value {
	position := m.Values(2)
	position[0], position[1] = value.Float(longitude), value.Float(latitude)
	return value.Array(position)
}

func (m shapeMaker) record(kind string, coordinates value.Value) value.Value {
	fields := m.Fields(2)
	fields[0], fields[1] = value.Field{Name: "type", Value: value.Text(kind)}, value.Field{Name: "coordinates", Value: coordinates}
	return value.Record(fields)
}

func (m shapeMaker) lineString(positions []value.Value) value.Value {
	return m.record("LineString", value.Array(positions))
}

func (m shapeMaker) polygon(ring []value.Value) value.Value {
	if !sameContent(ring[0], ring[len(ring)-1]) {
		return value.Null
	}
	rings := m.Values(1)
	rings[0] = value.Array(ring)
	return m.record("Polygon", value.Array(rings))
}

func bindCreatePoint(Call) (Scalar, error) {
	maker := shapeMaker{&value.Arena{}}
	return strict(func(args []value.Value) (value.Value, error) {
		return maker.record("Point", maker.position(args[1].Float(), args[0].Float())), nil
	}, AsFloat), nil
}

func fromPoints(build func(shapeMaker, []value.Value) value.Value) scalarBinder {
	return func(Call) (Scalar, error) {
		maker := shapeMaker{&value.Arena{}}
		return func(args []value.Value) (value.Value, error) {
			positions := maker.Values(len(args))
			for i, arg := range args {
				point, ok := geo.ReadPoint(arg)
				if !ok {
					return value.Null, nil
				}
				positions[i] = maker.position(point.Point())
			}
			return build(maker, positions), nil
		}, nil
	}
}

func onShapes(relate func(a, b geo.Shape) (value.Value, error)) scalarBinder {
	return func(call Call) (Scalar, error) {
		readA, readB := shapeReader(call.Args[0]), shapeReader(call.Args[1])
		return func(args []value.Value) (value.Value, error) {
			if a, b := readA(args[0]), readB(args[1]); a.readable && b.readable {
				return relate(a.Shape, b.Shape)
			}
			return value.Null, nil
		}, nil
	}
}

func predicate(holds func(a, b geo.Shape) (bool, error)) scalarBinder {
	return onShapes(func(a, b geo.Shape) (value.Value, error) {
		held, err := holds(a, b)
		return value.Bigint(value.Bit(held).Bigint()), err
	})
}

func distance(a, b geo.Shape) (value.Value, error) {
	if metres, ok := geo.Distance(a, b); ok {
		return finite(metres)
	}
	if a.HasArea() || b.HasArea() {
		return value.Float(0), nil
	}
	return value.Null, nil
}

// shapeCacheBytes has room for 10,000 fences of 75 corners.
const shapeCacheBytes = 16 << 20

type readShape struct {
	geo.Shape
	readable bool
}

func newReadShape(shape geo.Shape, readable bool) readShape { return readShape{shape, readable} }

// shapeReader parses and validates each shape of one argument once. Shapes are known by their contents,
// since the memory behind an event's value is reused.
func shapeReader(arg Arg) func(value.Value) readShape {
	if arg.Constant {
		shape := newReadShape(geo.Read(arg.Value))
		return func(value.Value) readShape { return shape }
	}
	var contents value.Encoder
	var current value.Value
	shapes := textCache[readShape]{limit: shapeCacheBytes, compile: func(string) readShape { return newReadShape(geo.Read(current)) }}
	return func(v value.Value) readShape {
		if point, ok := geo.ReadPoint(v); ok {
			return readShape{Shape: point, readable: true}
		}
		current, contents.Bytes = v, contents.Bytes[:0]
		contents.Value(v)
		return shapes.get(value.UnsafeText(contents.Bytes).Text())
	}
}
