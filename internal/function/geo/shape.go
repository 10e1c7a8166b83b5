// Package geo reads shapes from GeoJSON records and WKT text, and relates them. All but Distance treat
// longitude and latitude as plane coordinates.
package geo

import (
	"strings"

	"github.com/peterstace/simplefeatures/geom"

	"tidemark/internal/value"
)

// Shape is a valid geometry. A point, which is what events mostly carry, costs no allocation.
type Shape struct {
	point  geom.XY
	figure *figure // nil for a point
}

type figure struct {
	geometry geom.Geometry
	boundary geom.Geometry
	envelope geom.Envelope
}

// ReadPoint reads a GeoJSON or WKT point, and nothing else.
func ReadPoint(v value.Value) (Shape, bool) {
	const keyword = "POINT"
	if text := v.Text(); len(text) > len(keyword) && strings.EqualFold(text[:len(keyword)], keyword) {
		shape, ok := shapeOf(geom.UnmarshalWKT(text))
		return shape, ok && shape.figure == nil
	}
	if !strings.EqualFold(v.At("type").Text(), keyword) {
		return Shape{}, false
	}
	position := v.At("coordinates").Elements()
	if len(position) < 2 {
		return Shape{}, false
	}
	x, xOK := coordinate(position[0])
	y, yOK := coordinate(position[1])
	return Shape{point: geom.XY{X: x, Y: y}}, xOK && yOK
}

func coordinate(v value.Value) (float64, bool) {
	if v.Kind() == value.KindBigint {
		return float64(v.Bigint()), true
	}
	return v.Float(), v.Kind() == value.KindFloat
}

// Read reads any shape. It fails on what is not one, or is invalid, such as a ring that crosses itself.
func Read(v value.Value) (Shape, bool) {
	if point, ok := ReadPoint(v); ok {
		return point, true
	}
	switch v.Kind() {
	case value.KindText:
		return shapeOf(geom.UnmarshalWKT(v.Text()))
	case value.KindRecord:
		return shapeOf(geom.UnmarshalGeoJSON(value.AppendJSON(nil, withRings(v))))
	default:
		return Shape{}, false
	}
}

// withRings mends a polygon whose one ring lacks the outer brackets, as in some of ASA's own examples.
func withRings(v value.Value) value.Value {
	kind, coordinates := v.At("type"), v.At("coordinates")
	if outer := coordinates.Elements(); kind.Text() == "Polygon" && len(outer) > 0 {
		if inner := outer[0].Elements(); len(inner) > 0 && inner[0].Kind() != value.KindArray {
			return value.Record([]value.Field{{Name: "type", Value: kind}, {Name: "coordinates", Value: value.Array([]value.Value{coordinates})}})
		}
	}
	return v
}

func shapeOf(g geom.Geometry, err error) (Shape, bool) {
	if err != nil {
		return Shape{}, false
	}
	if point, ok := g.AsPoint(); ok && !point.IsEmpty() {
		xy, _ := point.XY()
		return Shape{point: xy}, true
	}
	return Shape{figure: &figure{geometry: g, boundary: g.Boundary(), envelope: g.Envelope()}}, true
}

// Point gives the coordinates of a shape from ReadPoint.
func (s Shape) Point() (longitude, latitude float64) { return s.point.X, s.point.Y }

// HasArea reports whether the shape is or holds a polygon.
func (s Shape) HasArea() bool { return s.figure != nil && s.figure.geometry.Dimension() == 2 }

func (s Shape) geometry() geom.Geometry {
	if s.figure == nil {
		return s.point.AsPoint().AsGeometry()
	}
	return s.figure.geometry
}

func (s Shape) envelope() geom.Envelope {
	if s.figure == nil {
		return geom.NewEnvelope(s.point)
	}
	return s.figure.envelope
}

func apart(a, b Shape) bool { return !a.envelope().Intersects(b.envelope()) }

// Intersects reports whether the shapes share any point.
func Intersects(a, b Shape) (bool, error) {
	return !apart(a, b) && geom.Intersects(a.geometry(), b.geometry()), nil
}

// Within reports whether a lies inside b, and not just on its edge.
func Within(a, b Shape) (bool, error) {
	switch {
	case apart(a, b):
		return false, nil
	case a.figure == nil && b.HasArea() && !b.figure.geometry.IsGeometryCollection():
		// The library's Within overlays the two shapes, which a point does not need.
		point := a.geometry()
		return geom.Intersects(point, b.figure.geometry) && !geom.Intersects(point, b.figure.boundary), nil
	default:
		return geom.Within(a.geometry(), b.geometry())
	}
}

// Overlaps reports whether shapes of one dimension share some of their insides, neither holding the other.
func Overlaps(a, b Shape) (bool, error) {
	if apart(a, b) {
		return false, nil
	}
	return geom.Overlaps(a.geometry(), b.geometry())
}
