"""The parcel names of Schaefer et al. (2018), as CBIG has given them since 2019.

TemplateFlow's tables still have the names that were withdrawn then.
"""

# The regions of each hemisphere in order: Vis*9 stands for Vis_1 to Vis_9.
REGIONS = {
    (
        100,
        "LH",
    ): """
        Vis*9 SomMot*6 DorsAttn_Post*6 DorsAttn_PrCv*1 DorsAttn_FEF*1
        SalVentAttn_ParOper*1 SalVentAttn_FrOperIns*2 SalVentAttn_PFCl*1
        SalVentAttn_Med*3 Limbic_OFC*1 Limbic_TempPole*2 Cont_Par*1 Cont_PFCl*1
        Cont_pCun*1 Cont_Cing*1 Default_Temp*2 Default_Par*2 Default_PFC*7
        Default_pCunPCC*2
    """,
    (
        100,
        "RH",
    ): """
        Vis*8 SomMot*8 DorsAttn_Post*5 DorsAttn_PrCv*1 DorsAttn_FEF*1
        SalVentAttn_TempOccPar*2 SalVentAttn_FrOperIns*1 SalVentAttn_Med*2 Limbic_OFC*1
        Limbic_TempPole*1 Cont_Par*2 Cont_PFCl*4 Cont_Cing*1 Cont_PFCmp*1 Cont_pCun*1
        Default_Par*1 Default_Temp*3 Default_PFCv*2 Default_PFCdPFCm*3 Default_pCunPCC*2
    """,
    (
        200,
        "LH",
    ): """
        Vis*14 SomMot*16 DorsAttn_Post*10 DorsAttn_FEF*2 DorsAttn_PrCv*1
        SalVentAttn_ParOper*3 SalVentAttn_FrOperIns*4 SalVentAttn_PFCl*1
        SalVentAttn_Med*3 Limbic_OFC*2 Limbic_TempPole*4 Cont_Par*3 Cont_Temp*1
        Cont_OFC*1 Cont_PFCl*5 Cont_pCun*1 Cont_Cing*2 Default_Temp*5 Default_Par*4
        Default_PFC*13 Default_pCunPCC*4 Default_PHC*1
    """,
    (
        200,
        "RH",
    ): """
        Vis*15 SomMot*19 DorsAttn_Post*10 DorsAttn_FEF*2 DorsAttn_PrCv*1
        SalVentAttn_TempOccPar*3 SalVentAttn_PrC*1 SalVentAttn_FrOperIns*4
        SalVentAttn_Med*3 Limbic_OFC*3 Limbic_TempPole*3 Cont_Par*3 Cont_Temp*1
        Cont_PFCv*1 Cont_PFCl*7 Cont_pCun*1 Cont_Cing*2 Cont_PFCmp*2 Default_Par*3
        Default_Temp*5 Default_PFCv*1 Default_PFCdPFCm*7 Default_pCunPCC*3
    """,
    (
        400,
        "LH",
    ): """
        Vis*31 SomMot*37 DorsAttn_Post*17 DorsAttn_FEF*4 DorsAttn_PrCv*2
        SalVentAttn_ParOper*4 SalVentAttn_TempOcc*1 SalVentAttn_FrOperIns*9
        SalVentAttn_PFCl*1 SalVentAttn_Med*7 Limbic_OFC*5 Limbic_TempPole*8 Cont_Par*6
        Cont_Temp*1 Cont_OFC*1 Cont_PFCl*8 Cont_PFCv*1 Cont_pCun*2 Cont_Cing*2
        Cont_PFCmp*1 Default_Temp*10 Default_Par*7 Default_PFC*24 Default_pCunPCC*11
    """,
    (
        400,
        "RH",
    ): """
        Vis*30 SomMot*40 DorsAttn_Post*19 DorsAttn_FEF*3 DorsAttn_PrCv*1
        SalVentAttn_TempOccPar*7 SalVentAttn_PrC*1 SalVentAttn_FrOperIns*8
        SalVentAttn_PFCl*1 SalVentAttn_Med*8 Limbic_OFC*6 Limbic_TempPole*7 Cont_Par*6
        Cont_Temp*2 Cont_PFCv*1 Cont_PFCl*15 Cont_pCun*2 Cont_Cing*2 Cont_PFCmp*2
        Default_Par*5 Default_Temp*8 Default_PFCv*4 Default_PFCdPFCm*13
        Default_pCunPCC*9
    """,
    (
        1000,
        "LH",
    ): """
        Vis*81 SomMot*91 DorsAttn_Post*50 DorsAttn_FEF*7 DorsAttn_PrCv*4
        SalVentAttn_ParOper*9 SalVentAttn_TempOcc*2 SalVentAttn_FrOperIns*23
        SalVentAttn_PFCl*2 SalVentAttn_Med*19 Limbic_OFC*14 Limbic_TempPole*15
        Cont_Par*15 Cont_Temp*4 Cont_PFCd*1 Cont_PFCl*20 Cont_OFC*1 Cont_PFCv*2
        Cont_pCun*4 Cont_Cing*8 Cont_PFCmp*2 Default_Par*19 Default_Temp*22
        Default_PFC*50 Default_pCunPCC*32 Default_PHC*3
    """,
    (
        1000,
        "RH",
    ): """
        Vis*81 SomMot*103 DorsAttn_Post*52 DorsAttn_FEF*6 DorsAttn_PrCv*3
        SalVentAttn_TempOccPar*18 SalVentAttn_PrC*2 SalVentAttn_FrOperIns*24
        SalVentAttn_PFCl*2 SalVentAttn_Med*20 Limbic_OFC*14 Limbic_TempPole*17
        Cont_Par*17 Cont_Temp*4 Cont_PFCv*2 Cont_PFCl*34 Cont_pCun_1 Cont_pCun_3
        Cont_pCun_5 Cont_Cing*5 Cont_PFCmp*5 Default_Par*16 Default_Temp*18
        Default_PFCv*10 Default_PFCdPFCm*24 Default_pCunPCC*18 Cont_pCun_2 Cont_pCun_4
    """,
}


def schaefer_names(size: int) -> dict[int, str]:
    names = []
    for side in ("LH", "RH"):
        for region, _, count in (
            each.partition("*") for each in REGIONS[size, side].split()
        ):
            own = [f"{region}_{number + 1}" for number in range(int(count or 0))]
            names += [f"7Networks_{side}_{name}" for name in own or [region]]
    return dict(enumerate(names, 1))
