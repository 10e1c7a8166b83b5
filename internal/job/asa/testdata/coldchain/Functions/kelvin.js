function main(celsius) {
    return Number(`${celsius}`) + 273.15;
}
