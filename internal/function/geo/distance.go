package geo

import "math"

// The WGS 84 ellipsoid.
const (
	flattening         = 1 / 298.257223563
	polarRadius        = 6378137 * (1 - flattening)
	secondEccentricity = 1/((1-flattening)*(1-flattening)) - 1 // squared
	radiansPerDegree   = math.Pi / 180
)

// Distance is the length in metres of the shortest path between two points on the WGS 84 ellipsoid, by
// Vincenty's series, which are good to a millimetre. It fails for other shapes and for latitudes past a pole.
func Distance(a, b Shape) (float64, bool) {
	if a.figure != nil || b.figure != nil || max(math.Abs(a.point.Y), math.Abs(b.point.Y)) > 90 {
		return 0, false
	}
	// By symmetry the path may start at the point further from the equator, in the south, and head east.
	start, end := a.point.Y, b.point.Y
	if math.Abs(start) < math.Abs(end) {
		start, end = end, start
	}
	if !math.Signbit(start) {
		start, end = -start, -end
	}
	east := math.Abs(math.Remainder(math.Mod(a.point.X, 360)-math.Mod(b.point.X, 360), 360))
	r := route{from: reduced(start), to: reduced(end), east: east * radiansPerDegree}
	path, converged := r.iterate()
	if !converged {
		path = r.bisect()
	}
	return path.metres(), true
}

type angle struct{ sin, cos float64 }

// reduced is a latitude on the auxiliary sphere, where geodesics are great circles.
func reduced(latitude float64) angle {
	sin, cos := math.Sincos(latitude * radiansPerDegree)
	sin *= 1 - flattening
	length := math.Hypot(sin, cos)
	return angle{sin: sin / length, cos: cos / length}
}

type route struct {
	from, to angle
	east     float64 // the difference in longitude
}

// arc is a piece of a great circle on the auxiliary sphere.
type arc struct {
	length     float64
	angle              // of length
	sinBearing float64 // where the circle crosses the equator
	cosMiddle  float64 // of twice the angle from that crossing to the arc's middle
}

// iterate is Vincenty's inverse method. It does not converge for points that are nearly opposite.
func (r route) iterate() (path arc, converged bool) {
	longitude := r.east
	for range 20 {
		sin, cos := math.Sincos(longitude)
		path = arc{angle: angle{
			sin: math.Hypot(r.to.cos*sin, r.from.cos*r.to.sin-r.from.sin*r.to.cos*cos),
			cos: r.from.sin*r.to.sin + r.from.cos*r.to.cos*cos,
		}}
		if path.sin == 0 {
			return arc{}, path.cos > 0
		}
		path.length, path.sinBearing = math.Atan2(path.sin, path.cos), r.from.cos*r.to.cos*sin/path.sin
		if tilt := path.tilt(); tilt > 0 {
			path.cosMiddle = path.cos - 2*r.from.sin*r.to.sin/tilt
		}
		previous := longitude
		if longitude = r.east + path.longitudeExcess(); math.Abs(longitude-previous) < 1e-12 {
			return path, longitude <= math.Pi
		}
	}
	return path, false
}

// bisect searches for the starting bearing. The longitude at which a path reaches the end's latitude
// rises with that bearing, so this always converges.
func (r route) bisect() (path arc) {
	low, high := 0.0, math.Pi
	for range 60 {
		bearing := (low + high) / 2
		sin, cos := math.Sincos(bearing)
		north := cos * r.from.cos
		start := math.Atan2(r.from.sin, north)
		end := math.Atan2(r.to.sin, math.Sqrt(max(0, north*north+(r.to.cos-r.from.cos)*(r.to.cos+r.from.cos))))
		path = arc{length: end - start, sinBearing: sin * r.from.cos, cosMiddle: math.Cos(start + end)}
		path.sin, path.cos = math.Sincos(path.length)
		if path.longitudeAt(end)-path.longitudeAt(start)-path.longitudeExcess() < r.east {
			low = bearing
		} else {
			high = bearing
		}
	}
	return path
}

// tilt is the squared cosine of the bearing at the equator.
func (a arc) tilt() float64 { return 1 - a.sinBearing*a.sinBearing }

func (a arc) longitudeAt(fromEquator float64) float64 {
	sin, cos := math.Sincos(fromEquator)
	return math.Atan2(a.sinBearing*sin, cos)
}

// longitudeExcess is how much more longitude the arc spans on the sphere than on the ellipsoid.
func (a arc) longitudeExcess() float64 {
	c := flattening / 16 * a.tilt() * (4 + flattening*(4-3*a.tilt()))
	return (1 - c) * flattening * a.sinBearing * (a.length + c*a.sin*(a.cosMiddle+c*a.cos*(2*a.cosMiddle*a.cosMiddle-1)))
}

func (a arc) metres() float64 {
	u, m := a.tilt()*secondEccentricity, a.cosMiddle
	stretch := 1 + u/16384*(4096+u*(-768+u*(320-175*u)))
	b := u / 1024 * (256 + u*(-128+u*(74-47*u)))
	shortfall := b * a.sin * (m + b/4*(a.cos*(2*m*m-1)-b/6*m*(4*a.sin*a.sin-3)*(4*m*m-3)))
	return polarRadius * stretch * (a.length - shortfall)
}
