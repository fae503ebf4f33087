// The Fortran interface of LAPACK's decompositions. Each ends with the lengths of its strings.
#pragma once

#include <cstddef>

template <class T>
using GeqrfCall = void(const int*, const int*, T*, const int*, T*, T*, const int*, int*);
template <class T>
using OrgqrCall = void(const int*, const int*, const int*, T*, const int*, const T*, T*, const int*,
                       int*);
template <class T>
using SyevdCall = void(const char*, const char*, const int*, T*, const int*, T*, T*, const int*,
                       int*, const int*, int*, std::size_t, std::size_t);
template <class T>
using GesddCall = void(const char*, const int*, const int*, T*, const int*, T*, T*, const int*, T*,
                       const int*, T*, const int*, int*, int*, std::size_t);

extern "C" {
GeqrfCall<float> sgeqrf_;
GeqrfCall<double> dgeqrf_;
OrgqrCall<float> sorgqr_;
OrgqrCall<double> dorgqr_;
SyevdCall<float> ssyevd_;
SyevdCall<double> dsyevd_;
GesddCall<float> sgesdd_;
GesddCall<double> dgesdd_;
}
