"""System registers by their numbers, and the names that Apple's own have in public headers."""

from dataclasses import dataclass

_XNU = "XNU, pexpert/pexpert/arm64/arm64_common.h, for the application cores"
_LINUX_PMU = "Linux, arch/arm64/include/asm/apple_m1_pmu.h, for the application cores"
_LINUX_AIC = "Linux, drivers/irqchip/irq-apple-aic.c, for the application cores"

# By source, without its prefix `ARM64_REG_` or `SYS_IMP_APL_`.
_APPLE_NAMES = {
    _XNU: {
        **{f"S3_0_C15_C{n}_0": f"HID{n}" for n in range(12)},
        **{f"S3_0_C15_C{n}_1": f"EHID{n}" for n in (0, 1, 2, 3, 4, 5, 9, 10, 11)},
        "S3_3_C15_C0_0": "LSU_ERR_STS",
        "S3_3_C15_C1_0": "LSU_ERR_CTL",
        "S3_3_C15_C2_0": "E_LSU_ERR_STS",
        "S3_3_C15_C8_0": "L2C_ERR_STS",
        "S3_3_C15_C9_0": "L2C_ERR_ADR",
        "S3_3_C15_C10_0": "L2C_ERR_INF",
        "S3_4_C15_C0_0": "FED_ERR_STS",
        "S3_4_C15_C0_2": "E_FED_ERR_STS",
        "S3_4_C15_C1_2": "VMSA_LOCK_EL1",
        "S3_4_C15_C2_2": "CTRR_LOCK_EL1",
        "S3_4_C15_C2_3": "CTRR_A_LWR_EL1",
        "S3_4_C15_C2_4": "CTRR_A_UPR_EL1",
        "S3_4_C15_C2_5": "CTRR_CTL_EL1",
        "S3_5_C15_C0_5": "DPC_ERR_STS",
        "S3_5_C15_C4_0": "ACC_CFG",
        "S3_5_C15_C5_0": "CYC_OVRD",
        "S3_5_C15_C6_0": "ACC_OVRD",
    },
    _LINUX_PMU: {
        **{f"S3_1_C15_C{n}_0": f"PMCR{n}_EL1" for n in range(5)},
        **{f"S3_2_C15_C{n + (n > 7)}_0": f"PMC{n}_EL1" for n in range(10)},
        "S3_1_C15_C5_0": "PMESR0_EL1",
        "S3_1_C15_C6_0": "PMESR1_EL1",
        "S3_1_C15_C13_0": "PMSR_EL1",
    },
    _LINUX_AIC: {
        "S3_5_C15_C0_0": "IPI_RR_LOCAL_EL1",
        "S3_5_C15_C0_1": "IPI_RR_GLOBAL_EL1",
        "S3_5_C15_C1_1": "IPI_SR_EL1",
        "S3_5_C15_C1_3": "VM_TMR_FIQ_ENA_EL2",
        "S3_5_C15_C3_1": "IPI_CR_EL1",
    },
}


@dataclass(frozen=True)
class SystemRegister:
    op0: int
    op1: int
    crn: int
    crm: int
    op2: int

    def __str__(self) -> str:
        return f"S{self.op0}_{self.op1}_C{self.crn}_C{self.crm}_{self.op2}"

    @property
    def is_implementation_defined(self) -> bool:
        """Whether Arm leaves this encoding to the chip's maker."""
        return self.op0 == 3 and self.crn in (11, 15)

    @property
    def apple_name(self) -> tuple[str, str] | None:
        """The name that it has on Apple's cores, and the source of that name."""
        return next(((names[str(self)], source) for source, names in _APPLE_NAMES.items() if str(self) in names), None)
