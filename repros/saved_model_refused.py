# /// script
# requires-python = "==3.11.*"
# dependencies = ["tensorflow-cpu==2.16.1", "keras==3.0.5"]
#
# [tool.uv]
# exclude-newer = "2024-03-11T23:59:59Z"
#
# [tool.repro]
# title = "Keras 3's load_model refuses the SavedModel folders that Keras 2 wrote by default"
# source = "https://github.com/keras-team/keras/issues/18709"
# signature = 'ValueError: File format not supported: filepath=.*legacy SavedModel format is not supported'
# applies = { tensorflow = ">=2.8" }
# affected = { keras = ">=3" }
# timeout = 120
# memory = "1G"
#
# [tool.repro.workarounds.as-layer]
# summary = "To predict only, load it with keras.layers.TFSMLayer(folder, call_endpoint='serving_default'), which returns a dict."
# args = ["--as-layer"]
#
# [tool.repro.workarounds.legacy-keras]
# summary = "Install tf-keras and set TF_USE_LEGACY_KERAS=1 before launch."
# dependencies = ["tf-keras"]
# env = { TF_USE_LEGACY_KERAS = "1" }
# applies = { tensorflow = "*" }
#
# [tool.repro.uses]
# name = ["keras.models.load_model", "keras.saving.load_model"]
# with."filepath|0".unless.text = '\.(keras|h5|hdf5)$'
# check = "Whether the path is a SavedModel folder, and not a .keras or .h5 file."
#
# [tool.repro.examples]
# start = 'from tensorflow.keras.models import load_model'
# meet = ['load_model("models/classifier")', 'load_model(f"{root}/saved_model/1")']
# may_meet = ['load_model(path)', 'load_model(f"models/{name}")', 'load_model("models/" + name)', 'import os; load_model(os.path.join("models", name))']
# do_not_meet = [
#     'load_model("m.keras")',
#     'load_model(f"{root}/m.h5")',
#     'import tensorflow as tf; tf.saved_model.load("models/classifier")',
#     'import mlflow; mlflow.pyfunc.load_model("models/classifier")',
# ]
# ///
"""Loads a folder that Keras 2's model.save wrote, and compares the output with the one that it gave then."""

import base64
import io
import sys
import tempfile
import zipfile
import zlib

import numpy as np
import tensorflow as tf

# Written by TensorFlow 2.8.4 with Keras 2.8.0, then put in a zip file and compressed with zlib:
#     inputs = keras.Input((2,))
#     keras.Model(inputs, keras.layers.Dense(2)(inputs)).save("model")
SAVED = """
eNrtPXtsG+d9/EiKpH6SKOnTizpJtkw/YjORRFEPy2zWzNKc2IljK7LjBE2t20k8yYwokuMdLSeB2yQrhsxpsWTt2tTA0FUY0ixDga57pGhX
tAmwFuuGDhi2/ROkG1BgQDssWDZgG1Bg3e+7B3l3vCOPIpPYDmlTvLvv9Xs/vvvuu+WHfP5+D/v8yzd///K7cO8jPT0eD/v24rUtsSBI/LYo
CylBFibza/DqAOcv5HJytJeXN3i1PCvKO7nCVuwzA89Es8K2GE2OR7dzKTETvWc8KheEdFZYy7CrcqEo4iXxWl5clyVeKUpnN3mhsFkuTclP
5ZUuNjI5QZ5JsE7WBHn9Cp/O5osyL10RlPJsMZPBou2iJPMFUZJzBZHfKOS2+fVcdiPNOtwQMhLrcT0jSAilBtn9xey6nM5lBQW8UmUb0DPC
U2JBwktPPGPp4wyD5CwrtvRhB6i1Mc/LxXxG5HnWNi2L28oQKjqJy9cdSCDlhYIkGrAqCJubYspwQe9fHX06et3mGhsxu5YrZlN8FtFURmZD
WmH8NTGLg9nTJ6WX2bDWDvJiNi2zgRJ4LCDprwqM/KxSJp0VBYWERUnk19KCVO4JRSsrZpCUaTktZNJPI6krSflAJlfIyY9m0xu5wrYFXElU
qMPoep2RgnVfo7tPiIWcZO5GaarBUhA3ixmhoDXW5E/p1rZEwTUtP2VfqvWJI0kKHWVLlxUFRnaWWFDBzCeeMPA6rvx/5vrly5evX75Hl4Ky
WFvrXmaVckXZWksfTq3DAEHZLogpPrf2JGoyn2aEni0NIKF6O2rNBVZo5pQuNBr6e9ebbCq9rQnatnCN1051Q5HOWq4I1xSaIY8V6qwV05lU
Dd29iJTIFS4opU5QpCV+syDkr+h2sSzTG1iLl4Srok4idyhWEPIi0kunI6Od3l1U3pjUINRKJbGginvKjiFusDEosi4sijChVCmCUAWbDx1M
Vc1Qma6iKGs2JzG5MBlXfcr6lphNKfAoA2AXO6xAsf+8QT5b/qO6/7C3B/E7363YIz7dgLex7zFxhzghe+xmmumbrl9P+EPeHgL/jX+4Thaq
TirVJ+LRgXLIahgt9gNvdfW00YG9KVhzlPtWtRY64f8t2OPlhsuE53fS8hV+R0xvXpEl5EJ3mQsq/f8s6M4IOKQNOkB15g2SLMgiOmRDD3Wn
Ei1zdgeYs0atlzXsbTDq1U4tsWu1aDZhCGWjE9MKgR0oP3+9WXGupu3LpumDN+X33vE/7fGwbxivseAwxSvx0GR+LUTo//0Xgd/qom93wir0
nJSk9Gb2EjKRacf5PO2EEGpfrlhYFyP9NAxtV4VMUYy2qZTqAvWA+pVTDsJYnE6hFqtYUP9aLpfhvEc9LxACn4LgIrL8ZCpFQe+IXKTt4FcU
iFzkOiCguhM8iY4DFiodJwegL9FLvD5/WyDU3tHZFe6lfYND0QnoYHMgPNMhQaYBFCS0QVyA+s+dfmwpGYZO9Qj/Lp1+DBagbYlJG9ddGkbD
o1sDhwbUsNOCGExC6AwaDxmlnIGu8KkC3vYSvPAbEHhYkB8uZmgAiMCQxN811qITgvlCLlVcV5oMQQfKflbK59CKCGVqmQvWTAUlonQCJELh
PiRLe4iCCPRhsbApXkosXRHXt/I51CiJDkHfeumUzxfEjTRKZSRIB4GiasloBZlJ00oiwegIdKNkiMjAHApkKl2QSoMTxsMA+M/lzufhYfAv
Y7COEhFQKMfYFyPnzBTpBHKO+nDkoyRODPRBevuFa2lJKeO8EQ8sQcdyRlgXr+CoYqGSQRZB64c2Vb7UH86f9EYI/CqEV0Qh5SS9XHXpZdjl
oH1F9TWXEsjogE4W2gOdqmQo2sgI2A89yti8gHZKyqTX2VWuF4JqPSkRUPqWohHQjihk0pJ8lB0fYwRhA2YgcAEVcm+j0XpHuw9HQ+auy7QL
2tHspdKM+RFg0ilrUipWk+vT0I32p5ASU/enMyIDjpF4TZCUY4SoXWFMIRXxoWRAtrjNK6dSxIeSH9rQGkWC8CaBoQuau18WCrICiZhaEjIZ
2oHSUdiUEr6L6SwyTQMl4b+IB9E+YJfN2KE8KIWWqwj4BvVvYG6IFQKqmS8ZCS/1oL3qVK+i/OfknKlsBLrEa+J6EYWBV4TEUIi0fI0weetn
KKTXV8RN8dr9aIYfZrENI4JiIVAeQIc+AlHkVl6QZfSHel9wDuCCcvQg6icyJaC0Q9YyVSq3DVo0aQjaJRGjQQGBM8IFXyTQgeJ/GqWEyT9n
kn/WDNGV0deKpmbRYejQHJPCUmORRfHCZsWLHoRu5FhuB5umxKtMLGmnwgO1i2OcFxi1om2SWLgqxtpYpj+bGLzKfmcmTsQnNqfXFjbm1mdO
zG/EFwj9+bcJyNCpBGpTauhAjRjFBiHMaxmHAgGaJ/AmPbEOHU5vnMT6dCghGaLekJd9Y2NmJMPUNApsw7jxfIpZkimLObGYF87UQ2xfBWho
oQ0AGEFExQe1MXN9e0CxW0cxkPQrvY+Y0eukhv7ROewrn7lCzdA6xlUAFAJ9WBNSnapzoKqL+MsOzd9S9SfaNaXKSHJp+dFk3A2ewdj/6JEC
/XdY/DmEgtSz+FOA91DQMXYJamkkRJDG/XapDVbz6tWmoSvko+1XNSwlGAr5aV8pF+DLBcOhNjpQCmdVF5nJSRIWdYUCtF1NlYR8GjoRohDP
r6MW8DzEQiF6RDlmdrogysVClmenJWMrZPSORkLtdAi1ZkMoZmRtBhJjLwHbiBAOAYXSqRTzhgh4Yx54lQCEOmhAE9pQCCMchcNdoS4zZmEn
zLqdMesxY9Zrwoy6xUwBlkIbwkni+NNJybTjNYbUN7xIjD46lEVY7GCGUD8NqPMLyM4BGtwW0bqsS7A/NEhHVK7bo9QbGqJdagW9TRNEwMzz
qnysRyCOYN2ota4DeRnZ9C/GeKEI7WYWlmXgGiRY8El6CcKXTq6cObl49hR/6eTZR0+ZjR43b6cyugWcPHnx4sqZxUcvnrowZe5FAeFxulLR
u8FqcLO2fSsGqEbP9cjO55nsDFeTHc4gOyNG2RmtJTtjlbLTsJLtWatQPOiexINRjqiU8xopV+v7NAxZRErLT6epMVaP3VVhxjFbS/bSjtAv
9Q+pcBWxUd1/2VWFH3udo0OnAs4JXLObNnm2sBpMBqEt4SP9/bEuLY5sA1+CEAwZhpDCGRYxp1Gtt4WssInikE5JFOMa95gfAg4ZJmDen82w
aRI1IlPhkzDo9nNe4o1NWKLRMToCQfChs+wh7OABPPAkvA96FsjzxBO7m0W3R1YOQZTHnjbEgphdN5gefqcg5PMI7ezMQhzOQ5hZpgKvh+Bm
HrpyxR06y7AE3vHCsAMjUEAceWSBgqsZc3E1AhdOjS0wHlI4iYFJwh8kJGhmZbAWK50IMF6Vc6xlnVw7wrh2YGU/jBm5xkzXOoZuiveYnU0s
MJ/oSN+Ee/q6E/2gVfRvHXodY/Q6tBKFcTt66RPDs/ihX9sl8K0gvEzgkLGueutQNeSK+dzIok7MxlnGraVbhA5DsJjdyuZ2spH+ZCfay1LY
TjFr0or4OBaGsFAJfVlyldYmhSIsvd4ljmz5h73YMw06ToeMK8NxWxuu04ylSysn4b6qbKrq5fjZxHycyxmm5UpH3LgDQZMqysk417bKEpRY
kE1sMGfklh7crxsTHC6y6jBSLAqjvLCe4je0+9IMA7mQy2ijUO9REuuvGBRZEx0rCxXt1VEqQR47CgPajHmx3LF4TabdtGvrFGPyShGbbIux
GHQZ55MlFPEhG5SSnqQnkahfOpPnQx76ELilHIxDP19EB63MyKc30nqeGqKamMMvg/AXpEGZOHHcpNWjWpLNSqYrFDtiKJ2podljquV0UtWf
eKF6jdpaboDUcDxzB2q6ilwdXJ2b4Yq2mn6kKs2boO8bJn3ft1p1vNtN6z9eS2arFzffArh33idazvv2dt4njrec953kvL8chJeIm0yUdkBQ
y8vff839871org7eHae6R5nqHlw5APtNqZTKHW1JAKrmzHxLNT9E1VxG1TzrXjUPOKhmO9XlGG52wHPemkw3K+a9EFOL1GBtW5C3ixlFJPVZ
zlyeL99atOjuCbjb2JrNNwipVJXm1bRbXbs7pcYi2voRyyTQLjlgrKQuvbBOFH2WQO1aFffB6iBDXTcAuecJ0EpwqLZupGyFjtWEOancH0Mh
rl/vbqDNrk3eCqLUw13Xdw+5mwT6bICh+qIhbrSSFEltMQ0an1htRBqg1JatSRy1GbMJ5vB3iMkeHlytjRoXXa0pKLeb+TztSjhd1Enc70b1
a1d5H4zzd4Lwu25ynsT88Q80dPrHVujUmrJshVY1tPe7AC94GxOKmTnzZMY8HNpTzDUDh5sRbY1Wj7NGqkVYzxIYqSe2OtT8qKqorx2zhFP6
dMzB9yeO+hSM1hVAHW5y6PQCgS6HoGnQIVw69D4FSqKtgRtsdoj0m+YQaWy1anA0unoHhUX31hC2qqWJZHUdrVb4gcz4VtwdUGZ8F1ozvrf/
TZxW7HMHzfh+ph/eIjVWsdBu6GBLUUqPl9C74S5WejWhCVDpiTPB6gVRy4/BYVNl7RE0u6o90KlVVcgdCXJhAJ0zmC8FFYW3eUKG23FYxG97
lTOiY17PHHNcEzNQXvcPNLQqzSSnpiZj3CeqrY6OuVuSNagvju5a7FCWRrdN5pHxnABBpVN+upHeR/Te6WKP0jvwsridn1KGeI6UHibRfrkx
O5KV1TisQFI+79FALF2xAqkpfNAJWm7D9PiE4djEJ65bha/aOOeoN+J1HOes8VEWjaJuSOiLUZ2E7YvBkI96koQg1AOWh2imlJ73vkzebhwP
93lS+bSO9QLXVyZamTP7bOErl/eVqeFAVEewuf8l0Kc+8jRlfMbJAXnnCNhnltWvEp0CXyKLXyAorkqlxT2ucF7c0+rlxVF+6fSppYeWz585
d1G5fH7xwVNLF/kHVk4un+YktNsq5tZnuRrFflhHvmcxXELdw/5xz3tLj5hpvxxnYW9SXy6IrB214U2Z8eMO8JdruDXvnDvTzpnMupU+tj45
1lt6BE6Nt0iQe4nAkUrbP2XzaCRVHmusSqLgqkoFKzSaGSFlu+XMP8K9SGwf2LRzUVPuQC8zwdlLOdAMbZJdaGayon2rlWDYkKC6xX4E4EzJ
KxtGqoydLFGfc5dPmII8OygbiO8OGKMI2leGvRzj3WWN3AahH8O0Ukai5usYth11y/DkEgZr94EDwnDYITbrokZ+JQ9h5jMONWZPkuP4OwpV
JhqSo+hPIo7APB+CNxpctTczM22e2i4v25tJzFVZtjeTON7Ysr1/3vuyvdJUtwFUw/HxVsrXWrd3i67ba/40eDOW7s7HnZbuzs1WW7o7N3/r
LN2dmzUcz7dMQMsEfFSW7n4lDH9LXDyjUzEhNAVjgrLnjOH+hzF3qFD9u20aTBuyCJM1ME4CzWiTQBV73OwSar2Efv0XBAZLe4F85FLVq8CV
kf8As9WvE+MOLOVDcyqy354xZatx0Bl4xwmL8Qrww9DJ9pXRv3aJ5RO2xq2vNHxS25+lcriSRYtUjIsmm43H7upVbshUcYWrrkA2qZW7NNp0
g/GyQ95mg+n0HjD9LCbDlTroClej7nN2CdoesJ02+g53CfTzxEChhFMO3btagVHfqo3xUb1e3dn1owYYZoxcKkNW1pGgMgY/XbvbPATUqpoz
dYlFk9LuGUPaPVN2rMNWd8mMjUfxjofcqA1Lx21EzuZaU9LxpiwVmW8tFWktFWktFWktFfkILhVpxkRjIuE40Tg9X22icXrhFpponJ43HC+0
ZhlaswwfmYnGt9rhP0hjwjJzwhxExWFfneHTBOxvLHAadAqZBuyDJRkG3EVJ+5oZH6XLe9haIqOxZsdEBRh0GQ3tb1ocdLW8GXEpAOqpCH32
NT3o4W0NVU/zwp0dk0kaWnWIcwZX74gIJ+4oOg7XE5NO2jTwAUUyTTBi6PFaRqxlxFpGrGXEPiQj5va5xZnpmdZzi63dWlpr92+l5xajbaG3
gz2d3FnoMe8XmYzTEcddPZGbzltSLnij+6HP8HIR1IR0ls/lmetSWRn7OFKUN1ZhL69hVQ7Tg05FoLbl2P231whYdzmmXyDwsZJ5wTho2GET
2GS8h3CVxKIn0J2y4Is1daK/fVOOK7+ibkobdSpfEFNpdLqvH2Oz/R+lLcqjw1D5+lnqDxE0TPtR1+xf9KVV+M5tsK15dAisr8nSoJ80700d
3QeDbO3DlgIjexuCvgPSHuuP16zxo9YO6nXsoB4dRQu5KWZFREe1lOr7mDRi/sSbeNvrbksGdzvNutvSzmUw9X0Cb5Bv+v6UQAd7xuZkYZO9
x4pOq+9Mocdu+o5A4Em/JGY2IPSkHq7BkyH9FW2sdFuQtmgXBJFZSit0hxilteHp1o5yMgQhjR8S7bjpC4E37wFW0AuwtcNCFKWd76bPg24o
rF4qtfC9jpcpdAjZbE5WGK9e6yEx7AN+5Ev80NfwU/MN30tt+GZC48ue7wRmksUfktq7S5UzgOgrBF5GpD9nQVp7648KRm8ZHcRQ+e3VUUJC
bO0ol8IGxBzw6a/Ah1W0QUdB5h7bVylEB6CrvJvdtpDXDMW+5Kgxf4mQhPmVMpHkoJ7CYJnxfSwfvsf4euu9CXU5hR+TxN+4fVJ9l8CXUcB/
zyLgY5qAD9z00UqtrqrBzRR0TW9/RhL/2oRbKbcFruOuFMzwkowmKFjdNVjeYKnx12TxB+521TSYV8yIPocc+e1q5tVC/w/CtI5/GDTdC9Xp
Cy7cmUi9HZ1cfNc3AUd2fQfhwA3vvnIaWpksRggwSkQnXvfF4Kiec+6/4R3Vj+3a0K80QUM/qYA6teu7Bw7v+qIwfsM7pt86qAKpUnfkhjcC
JO5QjQnBjkubeH5vUERueAfsSfNaExaDqFxc2PXNweSu7243XNRCp7po9FoTHpDbE6ikblC/RhrfzSqlgHp81zcLE7so7rVZvReiNgzp/N4g
rZ+mz7rd3+/xBsXRWVmedTtV/3iDYuYMwqddvpXlscakp1EATuwJAFcU+KI7V55Xxv/Yrm8BfLs+D0y/7pvExKTEhNosqdPLmN8X/Qj59hvP
tXk87HsXXitF51Olo0n20uWJOPtM5DaUg+mpgvd7f+9Z+N74jT/5lVdeHf64R/v8FF78q1y09b7G1vsaW+9rbL2vsfW+xvftfY1mK/6tuT/2
9hGPh32HHax4OpsSr3k8gRDhcAzPaLjaE4Fs/6fxyNGfwdwfbAb+yDPbuxdp0WfDxnuOhuaO+V4JDhzoqym8xim2oz1zY7PvnmJYEvYn/SXy
T6WT7//nV7/hIb5tz3dJ6VpHav2+t0jo70i3p+bnsV88++Kh4gNvLz9EvP2+Mi3fhXsf6enxeNi311D/D59jf1UDjBInMK84mV+zNn9Tfu8d
/9MeD/uGTc3vww4N9zxt2lqdcblt7oZr12zt1Cob5U7nXqoiKcsPtQVYNT/+G8Kmn36Znf0/w1zThg==
"""
OUTPUT_FOR_ONES = [-0.422866, -0.568713]

batch = np.ones((1, 2), "float32")
with tempfile.TemporaryDirectory() as folder:
    zipfile.ZipFile(io.BytesIO(zlib.decompress(base64.b64decode(SAVED)))).extractall(folder)
    if "--as-layer" in sys.argv:
        output = tf.keras.layers.TFSMLayer(folder, call_endpoint="serving_default")(batch)["dense"]
    else:
        output = tf.keras.models.load_model(folder)(batch)
np.testing.assert_allclose(np.ravel(output), OUTPUT_FOR_ONES, atol=1e-5)
