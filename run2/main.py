import pkg.b
print(pkg.b.f())