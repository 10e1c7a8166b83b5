package function

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"tidemark/internal/value"
)

func TestShapes(t *testing.T) {
	scalarExamples(t, strings.NewReplacer(
		"SQUARE", `{"type":"Polygon","coordinates":[[0,0],[10,0],[10,10],[0,10],[0,0]]}`,
		"HOLED", `"POLYGON((0 0,9 0,9 9,0 9,0 0),(3 3,6 3,6 6,3 6,3 3))"`,
	).Replace(`
		CreatePoint(3, "-10.2") => {"type":"Point","coordinates":[-10.2,3.0]}
		CreateLineString("POINT(1 2)", {"type":"Point","coordinates":[3,4]}) => {"type":"LineString","coordinates":[[1.0,2.0],[3.0,4.0]]}
		CreateLineString("POINT(1 2)", 5) => null
		CreatePolygon("POINT(0 0)", "POINT(1 0)", "POINT(1 1)") => null
		CreatePolygon("POINT(0 0)", "POINT(1 0)", "POINT(1 1)", "POINT(0 0)") => {"type":"Polygon","coordinates":[[[0.0,0.0],[1.0,0.0],[1.0,1.0],[0.0,0.0]]]}
		ST_WITHIN("point (5 5)", SQUARE) => 1
		ST_WITHIN("POINT(10 5)", SQUARE) => 0
		ST_WITHIN("POINT(5 5)", HOLED) => 0
		ST_WITHIN(HOLED, SQUARE) => 1
		ST_WITHIN("junk", SQUARE) => null
		ST_WITHIN("POINT(1 1)", "POLYGON((0 0,9 9,9 0,0 9,0 0))") => null
		ST_INTERSECTS("POINT(10 5)", SQUARE) => 1
		ST_INTERSECTS("LINESTRING(4 4,5 5)", HOLED) => 0
		ST_INTERSECTS("POINT EMPTY", HOLED) => 0
		ST_OVERLAPS("POLYGON((5 5,15 5,15 15,5 5))", SQUARE) => 1
		ST_OVERLAPS("POLYGON((10 5,15 5,15 15,10 5))", SQUARE) => 0
		ST_OVERLAPS(HOLED, SQUARE) => 0
		ST_DISTANCE("POINT(50 50)", SQUARE) => 0.0
		ST_DISTANCE("POINT(0 91)", "POINT(0 0)") => null
		ST_DISTANCE("POINT(7 8)", "POINT(7 8)") => 0.0`))
}

func TestDistances(t *testing.T) {
	const equatorialDegree, halfMeridian = 6378137 * math.Pi / 180, 20003931.4586
	measure, err := builtin(t, "ST_DISTANCE").BindScalar(Call{Args: make([]Arg, 2)})
	must(t, err)
	for ends, want := range map[[2]string]float64{
		{"-5 -5", "0 0"}: 784028.7408, {"179.5 0", "-179.5 0"}: equatorialDegree, {"0 0", "179 0"}: 179 * equatorialDegree,
		{"0 90", "0 -90"}: halfMeridian, {"0 0", "180 0"}: halfMeridian, {"10 40", "-170 -40"}: halfMeridian,
		{"0 -30", "179.8 29.9"}: 19989832.8276, {"0 0", "179.5 0.5"}: 19936288.579,
	} {
		for first := range 2 {
			got, err := measure([]value.Value{value.Text("POINT(" + ends[first] + ")"), value.Text("POINT(" + ends[1-first] + ")")})
			if err != nil || !(math.Abs(got.Float()-want) < 0.001) {
				t.Errorf("%v: got %s, %v, want %f", ends, got, err, want)
			}
		}
	}
}

// fencesAndPoints scatters triangles and points over a square.
func fencesAndPoints(n int, side float64) (fences, points []value.Value) {
	random, maker := rand.New(rand.NewPCG(1, 0)), shapeMaker{&value.Arena{}}
	for range n {
		x, y := side*random.Float64(), side*random.Float64()
		fences = append(fences, maker.polygon([]value.Value{maker.position(x, y), maker.position(x+1, y), maker.position(x, y+1), maker.position(x, y)}))
		points = append(points, maker.record("Point", maker.position(side*random.Float64(), side*random.Float64())))
	}
	return fences, points
}

func TestShapeIndexFindsEveryFence(t *testing.T) {
	fences, points := fencesAndPoints(200, 10)
	fences[3] = value.Text("junk")
	within, err := builtin(t, "ST_WITHIN").BindScalar(Call{Args: make([]Arg, 2)})
	must(t, err)
	index, hits, offered := NewShapeIndex(fences), 0, 0
	for _, point := range points {
		candidates := index.Candidates(point, nil)
		offered += len(candidates)
		for i, fence := range fences {
			inside, err := within([]value.Value{point, fence})
			must(t, err)
			if _, found := slices.BinarySearch(candidates, i); inside.Bit() && !found {
				t.Fatalf("%s is in fence %d, but the candidates are %v", point, i, candidates)
			}
			hits += int(inside.Bigint())
		}
	}
	// A triangle fills half its box.
	expect(t, fmt.Sprint(hits, " hits in ", offered), fmt.Sprint(hits > offered/3 && hits < offered*2/3), "true")
}
