import pkg.a
print(pkg.a.f())