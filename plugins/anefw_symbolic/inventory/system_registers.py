"""The `mrs` and `msr` instructions of a function, with the public names of their registers."""

from collections.abc import Iterator
from functools import cache

from anefw import CodeImage, Function
from anefw_symbolic.arm64 import read_words
from anefw_symbolic.inventory.findings import SystemRegisterUse

_ARM = "Arm architecture"
_ASAHI = "AsahiLinux/m1n1, apple_regs.json, for the application cores"
_APPLE_NAMES = {
    **{f"S3_0_C15_C{n}_0": f"HID{n}_EL1" for n in range(12)},
    **{f"S3_0_C15_C{n}_1": f"EHID{n}_EL1" for n in (0, 1, 2, 3, 4, 5, 7, 9, 10, 11)},
    **{f"S3_1_C15_C{n}_0": f"PMCR{n}_EL1" for n in range(5)},
    **{f"S3_2_C15_C{n + (n > 7)}_0": f"PMC{n}_EL1" for n in range(10)},
    "S3_1_C15_C5_0": "PMESR0_EL1",
    "S3_1_C15_C6_0": "PMESR1_EL1",
    "S3_1_C15_C13_0": "PMSR_EL1",
    "S3_3_C15_C0_0": "LSU_ERR_STS_EL1",
    "S3_3_C15_C1_0": "LSU_ERR_CTL_EL1",
    "S3_3_C15_C2_0": "E_LSU_ERR_STS_EL1",
    "S3_3_C15_C8_0": "L2C_ERR_STS_EL1",
    "S3_3_C15_C9_0": "L2C_ERR_ADR_EL1",
    "S3_3_C15_C10_0": "L2C_ERR_INF_EL1",
    "S3_4_C15_C0_0": "FED_ERR_STS_EL1",
    "S3_4_C15_C0_2": "E_FED_ERR_STS_EL1",
    "S3_4_C15_C0_4": "APCTL_EL1",
    "S3_4_C15_C1_2": "VMSA_LOCK_EL1",
    "S3_4_C15_C1_4": "AMX_CTL_EL1",
    "S3_4_C15_C2_2": "CTRR_LOCK_EL1",
    "S3_4_C15_C2_3": "CTRR_A_LWR_EL1",
    "S3_4_C15_C2_4": "CTRR_A_UPR_EL1",
    "S3_4_C15_C2_5": "CTRR_CTL_EL1",
    "S3_4_C15_C10_6": "CNTVCT_ALIAS_EL0",
    "S3_5_C15_C0_0": "IPI_RR_LOCAL_EL1",
    "S3_5_C15_C0_1": "IPI_RR_GLOBAL_EL1",
    "S3_5_C15_C0_5": "DPC_ERR_STS_EL1",
    "S3_5_C15_C1_1": "IPI_SR_EL1",
    "S3_5_C15_C1_3": "VM_TMR_FIQ_ENA_EL2",
    "S3_5_C15_C3_1": "IPI_CR_EL1",
    "S3_5_C15_C4_0": "ACC_CFG_EL1",
    "S3_5_C15_C5_0": "CYC_OVRD_EL1",
    "S3_5_C15_C6_0": "ACC_OVRD_EL1",
}


def system_register_uses(image: CodeImage, function: Function) -> Iterator[SystemRegisterUse]:
    for index, word in enumerate(read_words(image, function.address, function.size)):
        sets_state = word & 0xFFF8F01F == 0xD500401F and word & 0x700E0 > 0x40  # msr daifset, #2 and the like
        if word & 0xFFD00000 == 0xD5100000 or sets_state:
            op0, op1, crn, crm, op2 = word >> 19 & 3, word >> 16 & 7, word >> 12 & 15, word >> 8 & 15, word >> 5 & 7
            encoding = f"S{op0}_{op1}_C{crn}_C{0 if sets_state else crm}_{op2}"  # there, CRm is the value
            is_vendors = op0 == 3 and crn in (11, 15)
            name = _APPLE_NAMES.get(encoding) if is_vendors else _architectural_name(word)
            yield SystemRegisterUse(
                function=function.name,
                address=function.address + 4 * index,
                direction="read" if word >> 21 & 1 else "write",
                encoding=encoding,
                name=name,
                implementation_defined=is_vendors,
                name_source=name and (_ASAHI if is_vendors else _ARM),
            )


@cache
def _architectural_name(word: int) -> str | None:
    import capstone

    for _, _, mnemonic, operands in capstone.Cs(capstone.CS_ARCH_ARM64, capstone.CS_MODE_ARM).disasm_lite(
        word.to_bytes(4, "little"), 0
    ):
        name: str = operands.split(", ")[-1 if mnemonic == "mrs" else 0].upper()
        if mnemonic in ("mrs", "msr") and not name[1:2].isdigit():
            return name
    return None
